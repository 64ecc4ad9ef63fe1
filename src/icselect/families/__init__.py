"""Log densities, tails, derivatives and draws; the catalogue; which family contains which."""
