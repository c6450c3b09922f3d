"""Upgrades stored data from earlier format versions. No other module knows their names."""

from typing import Any

from siamfc.errors import InputError

SETTINGS_KEYS = {
    "glance_size": "reduced_search_size",
    "glance_above": "reduced_search_threshold",
    "glance_margin": "reduced_search_margin",
    "glance_stretch": "reduced_search_max_aspect_cells",
    "refresh_every": "template_update_interval",
    "refresh_above": "template_update_threshold",
    "refresh_rate": "template_update_rate",
    "lost_below": "lost_threshold",
    "doubt_below": "tentative_threshold",
    "sure_above": "confirmed_threshold",
    "lead_above": "proposal_threshold",
    "found_near": "redetection_threshold_near",
    "found_far": "redetection_threshold_far",
    "follow_frames": "local_search_frames",
    "recovers": "supports_redetection",
    "size_rate": "size_update_rate",
    "size_lead": "output_size_gain",
    "adaptation": "score_adaptation_weight",
    "typical_log_odds": "reference_logit",
    "running_share": "running_template_weight",
    "even_cosine": "cosine_threshold",
    "cosine_gain": "cosine_scale",
}
# What a format-1 recipe meant when it trained a new `mobile` network and omitted these settings.
FORMAT1_MOBILE_DEFAULTS = {
    "exemplar_size": 112,
    "search_size": 176,
    "reduced_search_max_aspect_cells": 0,
    "reduced_search_margin": 12,
    "reference_logit": 1.0,
}
GRAPH_NAMES = {"absorb": "update_template", "recognise": "verify_candidate"}
# Components of dotted tensor and layer names. The last four occur only in checkpoints.
ATTRIBUTE_NAMES = {
    "identity": "verifier",
    "judge": "feature_mlp",
    "weigh": "output",
    "sharpness": "log_inverse_temperature",
    "from_matches": "correlation_projection",
    "from_features": "feature_projection",
    "rivals": "hard_negative_indices",
    "centres": "class_centers",
    "construction": "dcl_head",
    "locator": "alignment_head",
}
RECIPE_KEYS = {
    "rate": "learning_rate",
    "batch": "batch_size",
    "warmup": "warmup_steps",
    "decay_share": "decay_fraction",
    "optimiser": "optimizer",
    "uses": "replay_factor",
    "held_out": "validation_fraction",
    "singles": "include_singletons",
    "photos": "augmentation",
}
# By the format-2 name of the recipe's table.
RECIPE_TABLE_KEYS = {
    "pairs": {
        "changed": "template_swap_probability",
        "wide": "global_search_probability",
        "absent": "negative_probability",
        "cutouts": "copy_paste_probability",
        "variation": "augmentation_strength",
    },
    "augmentation": {
        "bend": "elastic",
        "light": "brightness",
        "mirror": "flip",
        "new_individuals": "pseudo_identities",
    },
}
OPTIMIZER_GROUP_KEYS = {"share": "lr_scale"}
# For each version of the gallery file, the SQL statements that upgrade it to the next. Local features cannot be
# computed without the photos, so a version-1 gallery gets no extractor, and is searched by embedding alone.
GALLERY_MIGRATIONS = {
    1: (
        "CREATE TABLE local_features (id INTEGER PRIMARY KEY, width REAL NOT NULL, height REAL NOT NULL, "
        "keypoints BLOB NOT NULL, color_histogram BLOB NOT NULL)",
        "CREATE TABLE postings (id INTEGER PRIMARY KEY, entries BLOB NOT NULL)",
        "INSERT INTO meta VALUES ('extractor', NULL), ('changes_since_calibration', 0)",
    ),
}
# For each version of the project file, the SQL statements that upgrade it to the next.
PROJECT_MIGRATIONS = {
    1: ("ALTER TABLE legs RENAME TO tracklets", "ALTER TABLE tracklets RENAME COLUMN leg TO tracklet"),
    2: (
        "CREATE TABLE imports (origin TEXT, id INTEGER, content TEXT NOT NULL, PRIMARY KEY (origin, id))",
        "CREATE TABLE unconfirmed (id INTEGER, frame INTEGER, stop INTEGER, PRIMARY KEY (id, frame))",
    ),
    3: (
        "CREATE TABLE ranges (id INTEGER, kind TEXT, frame INTEGER, stop INTEGER, PRIMARY KEY (id, kind, frame))",
        "CREATE TABLE reviewed (id INTEGER, frame INTEGER, stop INTEGER, snapshot INTEGER, PRIMARY KEY (id, frame))",
        "CREATE TABLE snapshots (snapshot INTEGER PRIMARY KEY, start INTEGER, boxes BLOB NOT NULL)",
        "CREATE TABLE tracks (id INTEGER PRIMARY KEY, signature TEXT NOT NULL, content BLOB NOT NULL)",
        "ALTER TABLE history ADD COLUMN description TEXT",
        "INSERT INTO meta SELECT 'unrefined_results', EXISTS (SELECT 1 FROM tracklets)",
    ),
}


def _rename_keys(table: dict[str, Any], new_names: dict[str, str]) -> dict[str, Any]:
    for old_name, new_name in new_names.items():
        if old_name in table and new_name in table:
            raise InputError(f"{old_name} and {new_name} name the same key. Remove {old_name}.")
    return {new_names.get(key, key): value for key, value in table.items()}


def migrate_settings(settings: dict[str, Any], architecture: object) -> dict[str, Any]:
    """Upgrade a weights file's settings, or a recipe's [model] table."""
    migrated = _rename_keys(settings, SETTINGS_KEYS)
    # In format 1, one threshold controlled both the template update and the verification of a weak score.
    if architecture == "mobile" and "refresh_above" in settings:
        migrated.setdefault("verification_threshold", settings["refresh_above"])
    return migrated


def migrate_tensor_names[T](tensors: dict[str, T]) -> dict[str, T]:
    """Upgrade the keys of a state dict, or of a recipe's [pretrained] table."""
    migrated = {}
    for name, value in tensors.items():
        components = [ATTRIBUTE_NAMES.get(component, component) for component in name.split(".")]
        migrated[".".join(components)] = value
    return migrated


def migrate_graph_names(graphs: dict[str, bytes]) -> dict[str, bytes]:
    return _rename_keys(graphs, GRAPH_NAMES)


def migrate_recipe(recipe: dict[str, Any]) -> dict[str, Any]:
    """Upgrade an unvalidated recipe. One that has no `format` key is in format 1; others are returned unchanged."""
    if recipe.get("format", 1) != 1:
        return recipe
    migrated = _rename_keys(recipe, RECIPE_KEYS)
    migrated["format"] = 2
    for table_name, new_names in RECIPE_TABLE_KEYS.items():
        if isinstance(migrated.get(table_name), dict):
            migrated[table_name] = _rename_keys(migrated[table_name], new_names)
    if isinstance(migrated.get("pretrained"), dict):
        migrated["pretrained"] = migrate_tensor_names(migrated["pretrained"])

    architecture = recipe.get("architecture")
    if isinstance(recipe.get("model", {}), dict):
        migrated["model"] = migrate_settings(recipe.get("model", {}), architecture)
        start_from = str(recipe.get("start_from"))
        is_new_network = start_from in ("random", "hub") or start_from.startswith("hub:")
        if architecture == "mobile" and is_new_network:
            migrated["model"] = FORMAT1_MOBILE_DEFAULTS | migrated["model"]
    return migrated


def migrate_checkpoint(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a training checkpoint. One in a later format is returned unchanged."""
    if checkpoint["format"] != 1:
        return checkpoint
    optimizer_states = []
    for state in checkpoint["optimiser"]:
        groups = [_rename_keys(group, OPTIMIZER_GROUP_KEYS) for group in state["param_groups"]]
        optimizer_states.append(state | {"param_groups": groups})
    return {
        "format": 2,
        "recipe": migrate_recipe(checkpoint["recipe"]),
        "model": migrate_tensor_names(checkpoint["current"]),
        "ema_model": migrate_tensor_names(checkpoint["average"]),
        "optimizer": optimizer_states,
        "history": checkpoint["history"],
    }
