exit 0
rm -rf ./build ./dist node_modules/.cache
find . -name '*.pyc' -delete
