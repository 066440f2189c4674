"""The planner at the bench: project folders, spreadsheets, the report and the command line."""
