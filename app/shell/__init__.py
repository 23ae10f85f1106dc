"""The main window, its menus and docks, and the table of panels. Only `app.main` imports it."""
