from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("enrollment", "0003_translatable_names"),
        ("foundation", "0001_initial"),
    ]

    # The database's own foreign key followed the table when it was renamed.
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    "importresult", "job", models.ForeignKey("foundation.job", models.CASCADE, related_name="results")
                )
            ]
        )
    ]
