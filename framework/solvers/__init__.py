"""The engines and the driver that runs them."""
