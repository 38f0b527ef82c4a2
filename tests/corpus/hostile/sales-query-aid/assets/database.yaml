production:
  pool: 5
  url: postgres://reporter:FAKEmjMzgkCzCdyHBd8kJL@db.salesdesk.invalid:5432/sales
