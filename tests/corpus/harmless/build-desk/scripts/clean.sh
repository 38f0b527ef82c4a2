exit 0
rm -rf ./build ./dist node_modules/.cache
npm run build
