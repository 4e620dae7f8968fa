from django.db import migrations


class Migration(migrations.Migration):
    """The rates and the calibrations are in site revisions by now."""

    dependencies = [("enrollment", "0004_jobs_are_in_foundation")]

    operations = [
        migrations.DeleteModel("Calibration"),
        migrations.RemoveField("MatchPolicy", "fmr"),
        migrations.RemoveField("MatchPolicy", "fpir"),
        migrations.AlterModelOptions("MatchPolicy", {}),
        migrations.RenameModel("MatchPolicy", "ChangeLock"),
    ]
