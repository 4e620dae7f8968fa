import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("capture", "0005_site_revisions"),
        ("recognition", "0002_translatable_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="revision",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="capture.siterevision",
                verbose_name="decided by",
            ),
        ),
    ]
