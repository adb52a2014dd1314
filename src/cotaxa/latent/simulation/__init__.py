"""The latent model as a distribution to draw tables from."""
