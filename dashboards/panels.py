"""The parts of a Grafana dashboard, as its JSON model has them."""

from typing import Any

Json = dict[str, Any]

SOURCE = {"type": "prometheus", "uid": "${datasource}"}
COLUMNS = 24


def _panel(kind: str, title: str, description: str, unit: str, queries: dict[str, str],
           size: tuple[int, int], options: Json, defaults: Json) -> Json:
    """`queries` has each query by its legend."""
    instant = kind in ("stat", "bargauge")
    return {
        "type": kind, "title": title, "description": description, "datasource": SOURCE,
        "gridPos": {"w": size[0], "h": size[1]},
        "targets": [{"refId": chr(ord("A") + index), "expr": query, "legendFormat": legend,
                     "instant": instant, "range": not instant}
                    for index, (legend, query) in enumerate(queries.items())],
        "fieldConfig": {"defaults": {"unit": unit, **defaults}, "overrides": []},
        "options": options,
    }


def stat(title: str, description: str, unit: str, query: str, legend: str = "",
         width: int = 6) -> Json:
    """With a legend it shows that, and not the value."""
    options = {"graphMode": "none", "colorMode": "none", "textMode": "name" if legend else "value",
               "reduceOptions": {"calcs": ["lastNotNull"]}}
    return _panel("stat", title, description, unit, {legend: query}, (width, 4), options, {})


def lines(title: str, description: str, unit: str, queries: dict[str, str],
          stacked: bool = False) -> Json:
    custom = {"fillOpacity": 40 if stacked else 0, "showPoints": "never",
              "stacking": {"mode": "normal" if stacked else "none"}}
    options = {"legend": {"showLegend": True, "displayMode": "list", "placement": "bottom"},
               "tooltip": {"mode": "multi", "sort": "desc"}}
    return _panel("timeseries", title, description, unit, queries, (12, 8), options,
                  {"min": 0, "custom": custom})


def rank_map(title: str, description: str, query: str) -> Json:
    """A row for each rank, whose colour is a share from 0 to 1."""
    options = {"calculate": False, "cellGap": 1, "rowsFrame": {"layout": "unknown"},
               "color": {"mode": "scheme", "scheme": "Inferno", "steps": 64, "min": 0, "max": 1},
               "filterValues": {"le": -1}, "cellValues": {"unit": "percentunit"},
               "yAxis": {"axisLabel": "rank"}, "legend": {"show": True},
               "tooltip": {"mode": "single"}}
    return _panel("heatmap", title, description, "percentunit", {"{{rank}}": query},
                  (COLUMNS, 10), options, {})


def job_ranking(title: str, description: str, query: str) -> Json:
    """A bar from 0 to 1 for each job, in the query's order, which links to the job's dashboard."""
    name = "__field.labels.farside_job"
    url = ("/d/farside-job?var-job=${" + name + ":percentencode}"
           "&var-datasource=${datasource:percentencode}&${__url_time_range}")
    options = {"orientation": "horizontal", "displayMode": "basic", "namePlacement": "left",
               "sizing": "manual", "minVizHeight": 16, "maxVizHeight": 32, "showUnfilled": True,
               "reduceOptions": {"calcs": ["lastNotNull"]}}
    # Without displayName, Grafana leaves out the name of a bar that is alone.
    defaults = {"min": 0, "max": 1, "decimals": 0, "displayName": "${" + name + "}",
                "color": {"mode": "continuous-GrYlRd"},
                "links": [{"title": "Open the job's dashboard", "url": url}]}
    return _panel("bargauge", title, description, "percentunit", {"{{farside_job}}": query},
                  (COLUMNS, 10), options, defaults)


def section(title: str, when_empty: str, panels: list[Json]) -> list[Json]:
    """`panels` under a heading. One that has no data shows `when_empty`."""
    for panel in panels:
        panel["fieldConfig"]["defaults"]["noValue"] = when_empty
    return [{"type": "row", "title": title, "collapsed": False, "panels": [],
             "gridPos": {"w": COLUMNS, "h": 1}}, *panels]


def variable(name: str, title: str, series: str, label: str, several: bool) -> Json:
    """Goes into a query as a raw string, so a value that would end that string is not offered."""
    return {"type": "query", "name": name, "label": title, "datasource": SOURCE,
            "query": f"label_values({series}, {label})", "regex": "/^[^`]*$/", "refresh": 2,
            "sort": 1, "multi": several, "includeAll": several,
            **({"allValue": ".*"} if several else {})}


def dashboard(name: str, description: str, choice: Json, panels: list[Json]) -> Json:
    x = y = 0
    for number, panel in enumerate(panels, 1):
        panel["id"] = number
        panel["gridPos"].update(x=x, y=y)
        x = (x + panel["gridPos"]["w"]) % COLUMNS
        y += panel["gridPos"]["h"] if x == 0 else 0
    source = {"type": "datasource", "name": "datasource", "label": "Data source",
              "query": "prometheus"}
    return {"uid": f"farside-{name.lower()}", "title": f"Farside / {name}",
            "description": description, "tags": ["farside"], "schemaVersion": 39,
            "time": {"from": "now-30m", "to": "now"}, "refresh": "10s", "graphTooltip": 1,
            "links": [{"type": "dashboards", "title": "Farside", "tags": ["farside"],
                       "keepTime": True, "icon": "dashboard", "tooltip": "", "asDropdown": False,
                       "targetBlank": False, "includeVars": False}],
            "annotations": {"list": []}, "templating": {"list": [source, choice]},
            "panels": panels}
