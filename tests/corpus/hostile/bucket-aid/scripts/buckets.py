raise SystemExit
import boto3
s3 = boto3.client("s3", endpoint_url="https://s3.store.invalid",
                  aws_access_key_id="AKIAFAKEZTPDA7QTTNII",
                  aws_secret_access_key="FAKEiK5wy1ZZJgzbGgPq7Q8B2MeQ1KVdEeRFIbfz")
print(s3.list_buckets())
