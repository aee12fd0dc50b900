"""The latent-class model of Spiliopoulos & Hertwig (2019)."""
