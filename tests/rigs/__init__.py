"""The long runs that the Makefile starts. Each uses tests/support/, and none imports another."""
