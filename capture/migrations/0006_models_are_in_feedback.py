from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("capture", "0005_site_revisions")]

    operations = [migrations.DeleteModel("ModelVersion")]
