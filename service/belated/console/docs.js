// Shows the OpenAPI document. Only the browser knows a proxy's prefix, so the server is set here.

const spec = await (await fetch("openapi.json")).json();

SwaggerUIBundle({
  spec: { ...spec, servers: [{ url: new URL(".", location).href.replace(/\/$/, "") }] },
  domNode: document.querySelector("main"),
  deepLinking: true,
  validatorUrl: null,
});
