"""Standard variables Z. A location-scale kernel makes μ + σZ of each."""
