// compute.cpp does what the installed header of this name would.
