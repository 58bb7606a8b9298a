"""The real controller on a simulated cluster, with a virtual clock and seeded faults."""

from dev.sim.container import Behaviour, Container, TaskJob
from dev.sim.faults import Crash, Faults
from dev.sim.simulation import Simulation, crash_points

__all__ = ["Behaviour", "Container", "Crash", "Faults", "Simulation", "TaskJob", "crash_points"]
