"""Reading what an archive holds: pictures, folders and catalogues."""
