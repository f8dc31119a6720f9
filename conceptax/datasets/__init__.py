"""Files in, arrays out. Nothing here imports JAX."""
