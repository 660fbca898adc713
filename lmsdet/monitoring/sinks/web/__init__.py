"""The page that shows the cameras live, with `/health` and `/metrics`. It needs the `web` extra."""
