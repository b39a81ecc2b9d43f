"""Suggestions and cohorts in the forms that other systems read."""
