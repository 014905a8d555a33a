"""The database, the job queue and the stored files."""
