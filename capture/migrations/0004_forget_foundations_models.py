from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("capture", "0003_hand_tables_to_foundation"),
        ("enrollment", "0004_jobs_are_in_foundation"),  # until then, an import's results point to capture's Job
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.DeleteModel(name) for name in ("AuditEntry", "Job", "KeyRecord")]
        )
    ]
