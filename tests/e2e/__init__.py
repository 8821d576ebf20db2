"""Tests of the whole product: on real servers, on a simulated cluster, and short runs of each rig."""
