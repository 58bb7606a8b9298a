"""A project's packages: finding what it requires, and installing that as environments."""
