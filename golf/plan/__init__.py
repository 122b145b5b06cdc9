"""What a run will do, and whether it can: its data, its hardware and a trial of its reward."""
