import sys

from deploy.standins.build import build_standins
from kuberq._usage import UsageError

try:
    build_standins()
except UsageError as error:
    sys.exit(f"standins: {error}")
print("The stand-ins are ready. Use them with: docker compose --env-file deploy/standins/images.env up")
