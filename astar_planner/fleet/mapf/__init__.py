"""Multi-agent path finding (MAPF): whole schedules, which are planned before anyone moves."""
