"""Standard variables Z, and the location–scale kernel that makes μ + σZ of each."""
