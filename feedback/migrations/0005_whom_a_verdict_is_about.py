import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("feedback", "0004_gather_how_the_site_decides")]

    operations = [
        migrations.AddField(
            model_name="verdict",
            name="person",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="enrollment.person"
            ),
        ),
    ]
