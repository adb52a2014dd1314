"""The latent model in time."""
