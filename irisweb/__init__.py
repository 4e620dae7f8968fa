"""Wire the packages together: settings, URLs, accounts and the server."""
