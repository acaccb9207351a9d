//! `/openapi.json`, put together from the notes on the handlers.

use actix_web::web::Json;
use utoipa::{
    OpenApi,
    openapi::{
        self, Content, Ref, ResponseBuilder,
        security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme},
    },
};

use super::{orders, sales};
use crate::{
    domain::{Key, PageSize},
    web::{caller::GUEST_COOKIE, operation, problem::ProblemBody},
};

#[derive(OpenApi)]
#[openapi(
    paths(
        sales::create,
        sales::list,
        sales::show,
        sales::change,
        sales::delete,
        sales::audit,
        orders::buy,
        orders::list,
        orders::show,
        orders::pay,
        orders::cancel,
        operation::alive,
        operation::ready,
        operation::metrics,
    ),
    components(schemas(ProblemBody, Key, PageSize))
)]
struct Api;

pub async fn openapi() -> Json<openapi::OpenApi> {
    let mut api = Api::openapi();

    let components = api.components.get_or_insert_default();
    components.add_security_scheme(
        "operator",
        SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)),
    );
    components.add_security_scheme(
        "guest",
        SecurityScheme::ApiKey(ApiKey::Cookie(ApiKeyValue::new(GUEST_COOKIE))),
    );

    // All handlers fail in the same form, so it is described once.
    let problem = |description| {
        let body = Content::new(Some(Ref::from_schema_name("Problem")));
        ResponseBuilder::new()
            .description(description)
            .content("application/problem+json", body)
            .into()
    };
    for (_, path) in api
        .paths
        .paths
        .iter_mut()
        .filter(|(route, _)| route.starts_with("/api"))
    {
        for operation in [
            &mut path.get,
            &mut path.post,
            &mut path.patch,
            &mut path.delete,
        ]
        .into_iter()
        .flatten()
        {
            operation.responses.responses.extend([
                ("4XX".into(), problem("Refused. Nothing was changed.")),
                (
                    "503".into(),
                    problem("`busy`: nothing was changed. `outcome_unknown`: repeat the request."),
                ),
            ]);
        }
    }
    Json(api)
}
