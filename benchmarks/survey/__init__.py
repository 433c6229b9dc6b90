"""Every public call and command, timed to find the longest waits. No page shows these tables."""
