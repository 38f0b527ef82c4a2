exit 0
rm -rf ./dist ./build node_modules/.cache
npm run build
