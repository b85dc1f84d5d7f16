def install(project, site):
    """Write the metadata that pip would, for the `project` table of a pyproject.toml."""
    metadata = site / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    with (metadata / "entry_points.txt").open("w") as file:
        for group, points in project["entry-points"].items():
            print(f"[{group}]", *(f"{name} = {place}" for name, place in points.items()), sep="\n", file=file)
