"""The server for many live streams and for uploads, and its client. They need aiohttp."""
