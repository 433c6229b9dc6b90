from .cwbc import CWBC as CWBC
from .trajectories import Trajectories as Trajectories
from .trajectories import Trajectory as Trajectory
