"""What the tests on real mounts share. conftest.py makes fixtures of it."""
