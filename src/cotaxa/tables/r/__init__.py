"""R's saved objects, read without R."""
