"""The pages for a browser, made on the server by the same functions as the API."""
