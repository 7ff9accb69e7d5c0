"""Writes small GeoJSON route graphs."""

import json

from support import ROOT

YARD = ROOT / "examples" / "yard.geojson"
NAV2_CRS = "urn:ogc:def:crs:EPSG::3857"


def feature(kind, coordinates, **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def write_graph(folder, nodes, edges, crs=NAV2_CRS, extra=()):
    """An edge is (start, end) or (start, end, properties), among which may be its `line`."""
    features = [feature("Point", point, id=name) for name, point in nodes.items()]
    for number, (start, end, *more) in enumerate(edges, 100):
        properties = {"id": number, "startid": start, "endid": end, **dict(*more)}
        line = properties.pop("line", None) or [nodes[start], nodes[end]]
        features.append(feature("LineString", line, **properties))
    document = {"type": "FeatureCollection", "features": [*features, *extra]}
    if crs:
        document["crs"] = {"type": "name", "properties": {"name": crs}}
    file = folder / "graph.geojson"
    file.write_text(json.dumps(document))
    return file
