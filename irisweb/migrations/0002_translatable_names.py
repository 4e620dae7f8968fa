import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("capture", "0002_translatable_names"),
        ("irisweb", "0001_initial"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="apikey",
            options={"verbose_name": "API key", "verbose_name_plural": "API keys"},
        ),
        migrations.AlterField(
            model_name="apikey",
            name="created",
            field=models.DateTimeField(auto_now_add=True, verbose_name="created"),
        ),
        migrations.AlterField(
            model_name="apikey",
            name="expires",
            field=models.DateTimeField(blank=True, null=True, verbose_name="expires"),
        ),
        migrations.AlterField(
            model_name="apikey",
            name="name",
            field=models.CharField(max_length=100, verbose_name="name"),
        ),
        migrations.AlterField(
            model_name="apikey",
            name="revoked",
            field=models.BooleanField(default=False, verbose_name="revoked"),
        ),
        migrations.AlterField(
            model_name="apikey",
            name="role",
            field=models.CharField(
                choices=[("enroller", "enroller"), ("operator", "operator"), ("expert", "expert"), ("admin", "admin")],
                max_length=20,
                verbose_name="role",
            ),
        ),
        migrations.AlterField(
            model_name="apikey",
            name="sensor",
            field=models.ForeignKey(
                blank=True,
                help_text="Where its images come from.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="capture.sensor",
                verbose_name="sensor",
            ),
        ),
    ]
