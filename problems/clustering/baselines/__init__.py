"""The methods that the papers compare with or build on."""
