"""What released versions of Sayso stored, and the tests that it all still opens."""
