from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("capture", "0006_models_are_in_feedback")]

    operations = [
        migrations.AddField(
            model_name="sensor",
            name="retired",
            field=models.BooleanField(
                default=False,
                help_text="It takes no more captures, from the pages or from its keys. Its records stay.",
                verbose_name="retired",
            ),
        ),
    ]
