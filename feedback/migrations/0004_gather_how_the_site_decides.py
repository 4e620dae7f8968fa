from typing import Any

from django.db import migrations

# Release 0.2.0's shipped threshold at 1e-6, and the distance in which its chance changed tenfold.
THRESHOLD, DECADE = 0.3893, 0.01566
MOST_CAUTION = 2


def gather(apps: Any, _editor: Any) -> None:
    """Each promotion and calibration that still stands becomes a revision of its own, so that it can be undone."""
    old_models = apps.get_model("capture", "ModelVersion").objects
    for old in old_models.all():
        apps.get_model("feedback", "ModelVersion").objects.create(
            id=old.id, created=old.created, comparison=old.comparison
        )

    quality = apps.get_model("capture", "QualityRevision").objects.order_by("pk").last()
    if not quality:  # a new site
        return
    rates = apps.get_model("enrollment", "MatchPolicy").objects.values("fmr", "fpir").get()
    values = {"model": "", "cautions": {}, "quality": quality, **rates}
    revisions = apps.get_model("capture", "SiteRevision").objects
    previous = revisions.create(cause="upgrade", **values)

    for model in lineage(old_models.filter(state="active").first()):
        values["model"] = model
        previous = revisions.create(cause="promotion", previous=previous, **values)

    calibrations = apps.get_model("enrollment", "Calibration").objects.filter(in_force=True).order_by("pk")
    for calibration in {each.sensor_id: each for each in calibrations}.values():
        caution = (THRESHOLD - (calibration.anchor - 3 * calibration.decade)) / DECADE
        key = f"sensor {calibration.sensor_id or 'default'}"
        values["cautions"] = values["cautions"] | {key: round(min(caution, MOST_CAUTION), 2)}
        previous = revisions.create(cause="calibration", previous=previous, author=calibration.approved_by, **values)


def lineage(active: Any) -> list[str]:
    """The models that a roll-back would go through, the oldest first."""
    models: list[str] = []
    while active and active.id.hex not in models:
        models.insert(0, active.id.hex)
        active = active.replaced
    return models


class Migration(migrations.Migration):
    dependencies = [("feedback", "0003_site_revisions"), ("enrollment", "0004_jobs_are_in_foundation")]
    run_before = [("capture", "0006_models_are_in_feedback"), ("enrollment", "0005_only_a_lock_is_left")]

    operations = [migrations.RunPython(gather)]
