"""Entity linking: candidates, features and linkers."""
