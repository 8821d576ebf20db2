"""An event-driven descheduler for Kubernetes fleets. The Python modules are not a public interface."""
