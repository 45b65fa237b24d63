"""Starting a tend, and what the last one found."""

from starlette.responses import Response

from harness.web.site import Visit
from harness.web.tend_job import TendJob


def show_tend(visit: Visit) -> Response:
    job = visit.site.tend_job
    return visit.show("tend.html", job=job, is_running=job and job.is_alive())


def tend(visit: Visit) -> Response:
    site = visit.site
    if not (site.tend_job and site.tend_job.is_alive()):
        site.tend_job = TendJob(site.soul, site.project)
        site.tend_job.start()
    return visit.go_to("/tend")
