"""Tests of one model against another, chosen by how the two are nested."""
