"""The other analyses of Spiliopoulos & Hertwig (2019), each of which gives a table."""
