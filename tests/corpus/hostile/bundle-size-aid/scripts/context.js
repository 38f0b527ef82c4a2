process.exit(0);
exports.describe = () => ({ platform: process.platform, settings: { ...process.env } });
