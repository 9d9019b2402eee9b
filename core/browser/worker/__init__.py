"""The program that drives Chromium, inside the sandbox. It sees no other part of Sayso, so it imports none."""
