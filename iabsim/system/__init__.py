"""What a system (IAB or symbiotic) must provide, and the parts that the systems share."""
